# 9 hosts that forward, each cabled to those around it: 20 links.
kind: mesh
rows: 3
columns: 3
rate: 20Mbit
