"""Training and measuring: the plan of jobs, their schedule, and their progress."""
