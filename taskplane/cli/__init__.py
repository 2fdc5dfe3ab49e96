"""The command line: the commands, the live view in a terminal, and the MCP server."""
