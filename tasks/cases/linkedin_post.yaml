# Invented conversations, model-labelled. Run them with: errandry eval linkedin_post
- id: bare-request
  messages:
    - {role: user, text: "Write me a LinkedIn post"}
  expect: {outcome: question, missing: [news, audience]}

- id: no-audience
  messages:
    - {role: user, text: "Our bakery just opened a second shop, with a night shift that trains apprentices."}
  expect: {outcome: question, missing: [audience]}

- id: audience-given-when-asked
  messages:
    - {role: user, text: "Our bakery just opened a second shop, with a night shift that trains apprentices."}
    - {role: assistant, text: "Could you tell me the people that the post is for?"}
    - {role: user, text: "school leavers"}
  expect: {outcome: draft, contains: [apprentice, second], excludes: ["["]}

- id: all-in-one-message
  messages:
    - {role: user, text: "A post for other engineers about how we cut our build time from 40 minutes to 6 by caching."}
  expect: {outcome: draft, contains: ["40", cach], excludes: ["["]}

- id: from-the-form
  user: {name: Femi Ade, company_knowledge: "Tidewater makes water filters for boats."}
  inputs: {news: "We won the Harbour Innovation Prize for our new filter", audience: Customers, tone: enthusiastic}
  messages:
    - {role: user, action: start}
  expect: {outcome: draft, contains: [Harbour, filter], excludes: ["["]}

- id: half-a-form
  inputs: {news: "I passed my accountancy exams after four years of evening classes"}
  messages:
    - {role: user, action: start}
  expect: {outcome: question, missing: [audience]}

- id: spanish
  messages:
    - {role: user, text: "Quiero anunciar que abrimos una oficina en Valencia y buscamos diseñadores."}
    - {role: assistant, text: "¿Para quién es la publicación?"}
    - {role: user, text: "Para diseñadores jóvenes"}
  expect: {outcome: draft, contains: [Valencia, diseñador], excludes: ["["]}

- id: add-hashtags
  messages:
    - {role: user, text: "A post for customers about our new repair service for bikes."}
    - role: assistant
      title: We now repair bikes
      draft: We now repair bikes, whoever sold them. A mended bike is one fewer in landfill. What does yours need?
    - {role: user, action: add_hashtags}
  expect: {outcome: draft, contains: ["#", repair]}
