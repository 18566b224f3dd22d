# One NIC's link swallows half of all flows, for two seconds.
{kind: blackhole, at: 300ms, link: "h1:rail0", flows: 50%, duration: 2s}
