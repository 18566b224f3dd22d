# A link drops every frame for 950 ms with its carrier up: a ghost.
# That is long enough for BFD at 300 ms x 3 to notice, and under a third of the library's 3 s
# stall_limit, so the job survives it unaided on any engine.
- {kind: flap, at: 500ms, link: "h1:rail0", duration: 950ms, mode: silent}
