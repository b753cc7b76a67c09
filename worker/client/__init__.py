"""A worker's membership of a fleet, and its exchange of leases."""
