# As rail-4x4, but in two half-rate planes that share no switch: 48 links.
kind: rail
hosts: 4
rails: 4
planes: 2
spines: 2     # in each plane
rate: 10Mbit
