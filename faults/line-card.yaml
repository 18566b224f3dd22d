# A line card takes two ports of a leaf down, for two seconds.
{kind: group, at: 300ms, node: leaf0, ports: [swp1, swp2], duration: 2s}
