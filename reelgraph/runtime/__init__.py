"""What every layer stands on: the CPU budget, worker processes, stage timing, locks and atomic files."""
