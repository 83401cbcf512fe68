name_for_system: deposit
definition_for_system: The resident wants their deposit back
examples: [Please return my deposit, I have moved out and want my deposit]
tree:
  start: lease
  nodes:
    lease: {type: question, text: "Which lease?", expects: {type: integer, minimum: 1, description: The lease's number}}
    found: {type: tool, tool: find_lease, arguments: {lease: "{lease}"}, text: "Look up lease {lease}."}
    damage: {type: each, of: found.result.damages}
    line: {type: set, value: "damage.what ~ ': ' ~ damage.cost"}
    due: {type: set, value: "found.result.deposit - (damage.all | sum(attribute='cost'))"}
    nothing: {type: message, text: "Nothing is left of the deposit."}
    payout: {type: tool, tool: pay_back, arguments: {amount: "{due}"}, text: "Pay back {due}."}
    by_hand: {type: message, text: "The office will write to you."}
    letter: {type: draft, title: "Lease {lease}", text: "We paid {payout.arguments.amount}.\n\n{line.all}", locked: true}
  edges:
    - {from: lease, to: found}
    - {from: found, to: damage}
    - {from: damage, to: line}
    - {from: line, to: damage}
    - {from: damage, status: done, to: due}
    - {from: due, when: due <= 0, to: nothing}
    - {from: due, to: payout}
    - {from: payout, to: letter}
    - {from: payout, status: [denied, failed, unknown], to: by_hand}
