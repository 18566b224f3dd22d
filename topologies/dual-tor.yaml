# As rail-4x4, but each NIC has two half-rate ports, on two leaves: 48 links.
kind: rail
hosts: 4
rails: 4
tors: 2
spines: 2
rate: 10Mbit
