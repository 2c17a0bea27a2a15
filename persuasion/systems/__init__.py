"""The systems are the ways to get from texts to scores, behind one interface: `base.System`."""
