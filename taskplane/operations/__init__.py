"""What can be done to a project. Commands, the dashboard's buttons and the MCP tools all call these.

An operation takes a `Workspace` and a `Caller`, returns a typed result, and refuses with `UserError`. It runs
in any thread: it prints nothing, reads no input, and changes neither the working directory nor the
environment. A `Workspace` remembers its definition, so a long-lived process makes a new one for each call.
"""
