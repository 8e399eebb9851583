"""The servers: proxy, MCP and dashboard."""
