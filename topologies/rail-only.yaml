# 4 hosts with 4 rails each and no spines: only a host can change rail.
kind: rail
hosts: 4
rails: 4
spines: 0
rate: 20Mbit
