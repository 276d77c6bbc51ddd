"""The verbs for a caller who is not trusted with the user's secrets or disk, such as an MCP client.

They stay inside the project, bind only SQL that reads staging, and write nothing under .pz/target except in a run.
"""
