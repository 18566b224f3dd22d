# One NIC takes only 1,500 bytes in a jumbo fabric, for two seconds.
{kind: mtu, at: 300ms, link: "h1:rail0", mtu: 1500, duration: 2s}
