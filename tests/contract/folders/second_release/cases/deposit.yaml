- id: paid
  messages:
    - {role: user, text: Please return my deposit}
    - {role: user, text: It is lease 12}
    - {role: tool, tool: find_lease, text: {deposit: 900, damages: [{what: Door, cost: 150}, {what: Key, cost: 50}]}}
    - {role: tool, tool: pay_back, text: Paid, arguments: {amount: 650}}
  expect:
    path: [lease, found, damage, line, damage, line, damage, due, payout, letter]
    facts: {lease: 12}
    draft: {contains: [We paid 650, "Door: 150", "Key: 50"]}
- id: refused
  messages:
    - {role: user, text: Please return my deposit}
    - {role: user, text: It is lease 12}
    - {role: tool, text: {deposit: 900, damages: []}}
    - {role: tool, status: denied, text: Not yet}
  expect: {contains: [The office will write]}
