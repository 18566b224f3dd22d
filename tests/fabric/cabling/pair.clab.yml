name: pair
mgmt: {network: custom}
topology:
  defaults:
    kind: arista_ceos
  groups:
    workers: {kind: linux}
  nodes:
    alpha:
      group: workers
      exec: ["touch executed"]
    beta: {kind: linux}
    left:
    right:
    top:
      labels: {graph-icon: spine}
    grafana: {kind: linux}
  links:
    - endpoints: ["alpha:eth1", "left:eth1"]
      vars: {speed: 100G}
    - endpoints: [alpha:eth2, right:eth1]
      vars: {speed: 100G}
    - type: veth
      endpoints:
        - {node: left, interface: eth2}
        - {node: beta, interface: eth1}
      labels: {speed: 100G}
    - endpoints: ["beta:eth2", "right:eth2"]
      vars: {speed: 100G}
    - {endpoints: ["left:eth3", "top:eth1"], vars: &fast {speed: 400G}}
    - {endpoints: ["left:eth4", "top:eth2"], vars: *fast}
    - {endpoints: ["right:eth3", "top:eth3"], vars: *fast}
    - endpoints: ["top:eth9", "mgmt-net:top"]
    - type: dummy
      endpoint: {node: top, interface: eth10}
