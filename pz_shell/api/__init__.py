"""One typed function per verb. They return values, and neither print nor exit.

Each verb has its own module, so that it imports only what it needs.
"""
