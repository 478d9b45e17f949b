use petgraph::algo::{dominators, has_path_connecting, kosaraju_scc};

use super::*;

fn body_of(successors: &[Vec<u32>]) -> Body {
    let mut body = Body::default();
    for targets in successors {
        let block = body.add_block();
        let edges: Vec<_> = targets.iter().map(|&target| (Block::from_u32(target), &[][..])).collect();
        body.end(block, if edges.is_empty() { Exit::Return(Default::default()) } else { Exit::Jump }, &edges);
    }
    body
}

/// Graphs of every kind: most edges lead forwards, so that many are reducible.
fn for_random_graphs(mut check: impl FnMut(&Body, &Cfg)) {
    let (mut random, mut cfg) = (fastrand::Rng::with_seed(1), Cfg::default());
    for _ in 0..2000 {
        let count = random.u32(2..14);
        let mut successors = |block: u32| -> Vec<u32> {
            let first = |random: &mut fastrand::Rng| if random.u8(..5) == 0 { 1 } else { (block + 1).min(count - 1) };
            (0..[0, 1, 1, 2, 2, 2, 2, 3][random.usize(..8)])
                .map(|_| {
                    let first = first(&mut random);
                    random.u32(first..count)
                })
                .collect()
        };
        let body = body_of(&(0..count).map(&mut successors).collect::<Vec<_>>());
        cfg.compute(&body);
        check(&body, &cfg);
    }
}

#[test]
fn dominators_agree_with_petgraph() {
    for_random_graphs(|body, cfg| {
        let expected = dominators::simple_fast(Graph(body), Block::ENTRY);
        for block in body.blocks.keys() {
            assert_eq!(cfg.idom(block), expected.immediate_dominator(block));
            let all: Vec<Block> = expected.dominators(block).into_iter().flatten().collect();
            assert!(body.blocks.keys().all(|other| cfg.dominates(other, block) == all.contains(&other)));
        }
    });
}

#[test]
fn a_graph_is_reducible_if_it_has_no_cycle_without_a_back_edge() {
    let mut seen = [0; 2];
    for_random_graphs(|body, cfg| {
        let mut forward = body.clone();
        for (block, data) in forward.blocks.iter_mut() {
            data.edges.retain(|edge| cfg.is_reachable(block) && !cfg.dominates(edge.target, block));
        }
        let mut rest = petgraph::graph::DiGraph::<(), ()>::new();
        rest.extend_with_edges(
            forward.blocks.keys().flat_map(|from| forward.successors(from).map(move |to| (from.as_u32(), to.as_u32()))),
        );
        let is_acyclic = kosaraju_scc(&rest).iter().all(|component| component.len() == 1);
        assert_eq!(cfg.is_reducible(), is_acyclic);
        assert_eq!(cfg.irreducible_edges(body).is_empty(), is_acyclic);
        seen[usize::from(is_acyclic)] += 1;
    });
    assert!(seen.iter().all(|&count| count > 100), "{seen:?}");
}

#[test]
fn loops_are_contiguous_and_only_back_edges_lead_backwards() {
    for_random_graphs(|body, cfg| {
        for id in cfg.loops() {
            let header = cfg[id].header;
            // Within what the header dominates, the loop is what leads back to it.
            let mut inner = body.clone();
            inner.blocks.values_mut().for_each(|data| data.edges.retain(|edge| cfg.dominates(header, edge.target)));
            for &block in cfg.order() {
                let is_member = cfg.dominates(header, block) && has_path_connecting(Graph(&inner), block, header, None);
                assert_eq!(cfg.contains(id, block), is_member);
            }
        }
        for &block in cfg.order() {
            assert_eq!(cfg.loop_of(block), cfg.loops().rfind(|&id| cfg.contains(id, block)));
            assert!(cfg.idom(block).is_none_or(|idom| cfg.index(idom) < cfg.index(block)));
            for target in body.successors(block).filter(|_| cfg.is_reducible()) {
                assert_eq!(cfg.index(target) <= cfg.index(block), cfg.dominates(target, block));
            }
        }
    });
}

#[test]
fn the_first_successor_comes_first_and_the_return_last() {
    let mut cfg = Cfg::default();
    cfg.compute(&body_of(&[vec![4, 2], vec![], vec![1, 3], vec![3], vec![1]]));
    assert_eq!(cfg.order(), [0, 4, 2, 3, 1].map(Block::from_u32));
}

#[test]
fn graphviz_has_every_block_and_edge() {
    let dot = Graph(&body_of(&[vec![1], vec![1, 2], vec![]])).to_dot(|_| "");
    assert_eq!((dot.matches("label = block").count(), dot.matches(" -> ").count()), (3, 3), "{dot}");
}
