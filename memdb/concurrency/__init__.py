"""The threads in which async calls run, their cancellation, and running a coroutine from sync code."""
