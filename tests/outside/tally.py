"""Runs the cases of a check, and says how they went."""

from collections.abc import Callable, Iterable

from process import Failed


def tally(cases: Iterable[tuple[str, Callable[[], None]]]) -> int:
    """Calls each named case, and returns the exit status. Having no case is a failure too."""
    passed, failed = 0, 0
    for name, case in cases:
        try:
            case()
            passed += 1
        except Failed as error:
            print(f"{name} FAILED: {error}", flush=True)
            failed += 1
    print(f"{passed} passed, {failed} failed")
    return int(failed > 0 or passed == 0)
