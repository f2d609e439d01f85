"""LangChain: agent middleware, and a callback handler for any runnable."""

from forewarn.integrations._invocation import needs

with needs("langchain"):
    from forewarn.integrations._langchain_callbacks import ForewarnCallbackHandler
    from forewarn.integrations._langchain_middleware import ForewarnMiddleware

__all__ = ["ForewarnCallbackHandler", "ForewarnMiddleware"]
