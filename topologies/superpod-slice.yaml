# 4 hosts from far corners of an 8,192-GPU SuperPOD, and some paths between.
kind: superpod
gpus: 8192
rate: 10Mbit
slice: {hosts: 4, placement: scattered, width: 2}
