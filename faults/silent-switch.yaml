# A leaf answers every detector and forwards nothing, for two seconds.
{kind: blackhole, at: 300ms, node: leaf1, duration: 2s}
