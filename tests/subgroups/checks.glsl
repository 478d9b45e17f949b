// A shader counts its checks, and gives the line of the last that failed.
layout(binding = 0) readonly buffer Input { uint numbers[2048]; };
layout(binding = 1) buffer Output { uvec2 reports[128]; };
uvec2 report = uvec2(0);
#define CHECK(holds) report = uvec2(report.x + 1, (holds) ? report.y : __LINE__);
