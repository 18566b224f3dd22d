"""A RoCEv2 reliable connection in user space.

`packets` is the wire format. `requester`, `responder` and `timer` are a queue pair's protocol, and
`connection` spreads messages over several queue pairs. None of those does I/O or reads a clock.
`udp` puts a queue pair on sockets.
"""
