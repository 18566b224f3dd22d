# 4 hosts with 8 rails each, as in an 8-GPU server, under 2 spines: 48 links.
kind: rail
hosts: 4
rails: 8
spines: 2
rate: 10Mbit    # twice the flows of rail-4x4 at half the rate, for the same CPU
