defaults.device: eos
module: [bgp, vlan, lag]
groups:
  _auto_create: true
  ends: {members: [alpha, beta], device: linux}
nodes:
  left:
  right: {device: frr}
  top.bgp.as: 65000
vlans:
  red:
    links: [beta-right]
links:
  access:
    - alpha-left
    - [alpha, right]
    - beta: {ifname: ens5}
      left.ipv4: 10.0.0.1/31
      ospf: {cost: 5}
  trunks:
    - lag.members: [left-top, left - top]
    - group: spare
      members:
        - interfaces: [{node: right}, top]
        - {right: , top: , disable: true}
    - top
    - {left: , right: , type: tunnel}
