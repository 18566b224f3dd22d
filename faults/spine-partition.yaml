# The spines are cut off from everything else, for two seconds.
{kind: partition, at: 300ms, nodes: [spine0, spine1], duration: 2s}
