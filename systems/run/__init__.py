"""Running a system over a build, in a process of its own."""
