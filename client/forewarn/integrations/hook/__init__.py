"""`forewarn-hook`, for coding agents. The command is public; nothing in here is.

It is a new process on every tool call, so what that path imports is kept to redis and the
standard library: no pydantic, and no `Guard`.
"""

__all__: list[str] = []
