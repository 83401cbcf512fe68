footer: {en: Example Homes, fr: Maisons Exemple}
prompt_blocks:
  persona: You write for Example Homes.
x-owner: legal
