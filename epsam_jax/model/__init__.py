"""The networks and the transfer function, all pure."""
