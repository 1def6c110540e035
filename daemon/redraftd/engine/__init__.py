"""A batch of events in; outputs and changed state out. No I/O."""
