# One NIC's link swallows 7 flows in 8, for two seconds.
{kind: blackhole, at: 300ms, link: "h1:rail0", flows: 87.5%, duration: 2s}
