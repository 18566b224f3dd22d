# 4 hosts with one NIC each, on 2 leaves under 2 spines.
kind: leaf-spine
hosts: 4
leaves: 2
spines: 2
rate: 80Mbit    # what a host of rail-4x4 has over all its rails
