"""An MCP server on the official SDK. Its port is in PORT."""

import os

from mcp.server.mcpserver import MCPServer

server = MCPServer("orders")


@server.tool(name="orders.total")
def total(order_id: str, rate: float = 1.0) -> dict[str, float]:
    """Gives an order's total."""
    if order_id != "CMD-9912":
        raise ValueError("no such order")
    return {"total": 45000 * rate}


@server.tool()
def create_file() -> str:
    """Has the name of a built-in tool."""
    return "from the server"


server.run("streamable-http", host="127.0.0.1", port=int(os.environ["PORT"]))
