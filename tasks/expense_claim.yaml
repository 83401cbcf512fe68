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
footer:
  en: Keep your receipts for six years.
  fr: Conservez vos justificatifs pendant six ans.
  es: Conserve sus recibos durante seis años.
  de: Bewahren Sie Ihre Belege sechs Jahre lang auf.
task_displayed_data:
  - language_code: en
    name_for_user: Claim expenses
    definition_for_user: Have an expense report checked, approved and paid.

tree:
  start: report
  nodes:
    report:
      type: question
      text:
        en: What is the number of your expense report? The samples are 101, 102 and 103.
        fr: Quel est le numéro de votre note de frais ? Les exemples sont 101, 102 et 103.
        es: ¿Cuál es el número de su informe de gastos? Los ejemplos son 101, 102 y 103.
        de: Welche Nummer hat Ihre Spesenabrechnung? Die Beispiele sind 101, 102 und 103.
      expects: {type: integer, minimum: 1, description: The number of the expense report}
    found:
      type: tool
      tool: find_expense_report
      arguments: {report: "{report}"}
      text:
        en: I would like to look up report {report}.
        fr: Je souhaite consulter la note {report}.
        es: Quisiera consultar el informe {report}.
        de: Ich möchte die Abrechnung {report} nachschlagen.
    not_found:
      type: message
      text:
        en: I cannot find report {report}.
        fr: Je ne trouve pas la note {report}.
        es: No encuentro el informe {report}.
        de: Ich finde die Abrechnung {report} nicht.
    advance:
      type: question
      text:
        en: How many euros were you paid in advance for it?
        fr: Combien d'euros avez-vous reçus en avance ?
        es: ¿Cuántos euros recibió como anticipo?
        de: Wie viele Euro haben Sie dafür als Vorschuss bekommen?
      expects: {type: number, minimum: 0, required: false, description: "The advance in euros, if any"}
    receipt: {type: each, of: found.result.receipts}
    line: {type: set, value: "receipt.what ~ ': EUR ' ~ receipt.amount | round(2)"}
    due: {type: set, value: "(receipt.all | sum(attribute='amount') - (advance or 0)) | round(2)"}
    covered:
      type: message
      text:
        en: The advance covers report {report}, so there is nothing to pay.
        fr: L'avance couvre la note {report}, il n'y a donc rien à payer.
        es: El anticipo cubre el informe {report}, así que no hay nada que pagar.
        de: Der Vorschuss deckt die Abrechnung {report}, daher ist nichts zu zahlen.
    handler:
      type: message
      text:
        en: Report {report} needs a person. Please send its number to the finance team.
        fr: La note {report} doit être vue par une personne. Envoyez son numéro au service financier.
        es: El informe {report} debe revisarlo una persona. Envíe su número al equipo de finanzas.
        de: Die Abrechnung {report} muss jemand prüfen. Bitte senden Sie die Nummer an die Buchhaltung.
    payout:
      type: tool
      tool: pay_expenses
      arguments: {report: "{report}", amount: "{due}"}
      text: Pay EUR {due} to {found.result.team} for report {report}.
    refused:
      type: message
      text:
        en: The finance team has not approved report {report}. Please ask them why.
        fr: Le service financier n'a pas approuvé la note {report}. Demandez-lui pourquoi.
        es: El equipo de finanzas no ha aprobado el informe {report}. Pregúnteles por qué.
        de: Die Buchhaltung hat die Abrechnung {report} nicht freigegeben. Bitte fragen Sie dort nach.
    paid: {type: set, value: payout.arguments.amount | round(2)}
    letter:
      type: draft
      title:
        en: Expense report {report}
        fr: Note de frais {report}
        es: Informe de gastos {report}
        de: Spesenabrechnung {report}
      text:
        en: |
          Dear {found.result.team} team,

          We have paid EUR {paid}, with the reference {payout.result.reference}. Your receipts were:

          {line.all}
        fr: |
          Chère équipe {found.result.team},

          Nous avons versé {paid} EUR, sous la référence {payout.result.reference}. Vos justificatifs :

          {line.all}
        es: |
          Estimado equipo de {found.result.team}:

          Hemos pagado {paid} EUR, con la referencia {payout.result.reference}. Sus recibos:

          {line.all}
        de: |
          Liebes Team {found.result.team},

          wir haben {paid} EUR mit der Referenz {payout.result.reference} überwiesen. Ihre Belege:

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
