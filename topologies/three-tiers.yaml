# 2 pods of 2 hosts with 2 rails, each with its spines, under 2 cores.
kind: three-tier
hosts: 4
rails: 2
pods: 2
groups: 2
spines: 2    # in each group
cores: 2
rate: 20Mbit
