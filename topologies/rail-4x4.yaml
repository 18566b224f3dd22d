# 4 hosts with 4 rails each, under 2 spines: 24 links.
kind: rail
hosts: 4
rails: 4
spines: 2
rate: 20Mbit
