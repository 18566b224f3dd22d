# 2 pods of 2 hosts with 4 rails each: every ring crosses the spines twice.
kind: rail
hosts: 4
rails: 4
pods: 2
spines: 2
rate: 20Mbit
spine_rate: 20Mbit
