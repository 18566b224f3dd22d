# Two of a host's cables are in each other's ports, for two seconds.
{kind: swap, at: 300ms, link: "h1:rail0", with: "h1:rail1", duration: 2s}
