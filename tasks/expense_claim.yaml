# A process with no prompt: the model only reads the user's answers. Its tools are in tools/expenses.py.
name_for_system: expense_claim
definition_for_system: The user wants to be paid back for the expenses on one of their reports
examples:
  - I want to claim my expenses
  - Get me reimbursed for my business trip
  - Please pay out my expense report
  - The company owes me for a hotel and a train ticket
  - How do I get my travel costs back?
icon: 💶
footer: Keep your receipts for six years.
task_displayed_data:
  - language_code: en
    name_for_user: Claim expenses
    definition_for_user: Have an expense report checked, approved and paid.

tree:
  start: report
  nodes:
    report:
      type: question
      text: What is the number of your expense report? The samples are 101, 102 and 103.
      expects: {type: integer, minimum: 1, description: The number of the expense report}
    found:
      type: tool
      tool: find_expense_report
      arguments: {report: "{report}"}
      text: I would like to look up report {report}.
    not_found: {type: message, text: "I cannot find report {report}."}
    advance:
      type: question
      text: How many euros were you paid in advance for it?
      expects: {type: number, minimum: 0, required: false, description: "The advance in euros, if any"}
    receipt: {type: each, of: found.result.receipts}
    line: {type: set, value: "receipt.what ~ ': EUR ' ~ receipt.amount | round(2)"}
    due: {type: set, value: "(receipt.all | sum(attribute='amount') - (advance or 0)) | round(2)"}
    covered: {type: message, text: "The advance covers report {report}, so there is nothing to pay."}
    handler:
      type: message
      text: Report {report} needs a person. Please send its number to the finance team.
    payout:
      type: tool
      tool: pay_expenses
      arguments: {report: "{report}", amount: "{due}"}
      text: Pay EUR {due} to {found.result.team} for report {report}.
    refused: {type: message, text: "The finance team has not approved report {report}. Please ask them why."}
    paid: {type: set, value: payout.arguments.amount | round(2)}
    letter:
      type: draft
      title: Expense report {report}
      text: |
        Dear {found.result.team} team,

        We have paid EUR {paid}, with the reference {payout.result.reference}. Your receipts were:

        {line.all}
  edges:
    - {from: report, to: found}
    - {from: found, to: advance}
    - {from: found, status: failed, to: not_found}
    - {from: not_found, limit: 2, to: report}
    - {from: not_found, to: handler}
    - {from: advance, to: receipt}
    - {from: receipt, to: line}
    - {from: line, to: receipt}
    - {from: receipt, status: done, to: due}
    - {from: due, when: due <= 0, to: covered}
    - {from: due, when: due > 500, to: handler}
    - {from: due, to: payout}
    - {from: payout, to: paid}
    - {from: payout, status: denied, to: refused}
    - {from: payout, status: [failed, unknown, expired], to: handler}
    - {from: paid, to: letter}
