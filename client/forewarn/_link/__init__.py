"""A guard's link to Redis, which works on a thread of its own."""
