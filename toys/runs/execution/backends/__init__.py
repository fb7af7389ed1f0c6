"""Where tasks run: in this process, in CPU workers, as Slurm jobs, or on several hosts."""
