name_for_system: linkedin_post
definition_for_system: The user wants a post for LinkedIn
examples:
  - Write a LinkedIn post about our launch
  - I want to announce my new job
  - Help me share some news with my network
  - Draft a post for social media about the conference
  - Can you post that we are hiring?
final_instruction: >
  Write a LinkedIn post of about 80 words, in the first person. Begin with the news, say why it matters,
  and end with a question to the readers. Use only what the user said.
output_format_instruction_title: The news, in a few words
output_format_instruction_draft: The text of the post, in short paragraphs
infos_to_extract:
  - info_name: news
    description: The news, event or idea that the post is about
    type: text
    question:
      en: What do you want to share?
      fr: Que voulez-vous annoncer ?
      es: ¿Qué quiere compartir?
      de: Was möchten Sie mitteilen?
  - info_name: audience
    description: The people that the post is for
    type: text
    question:
      en: Who is the post for?
      fr: À qui s'adresse la publication ?
      es: ¿A quién va dirigida la publicación?
      de: An wen richtet sich der Beitrag?
greeting: Tell me what you want to share and who it is for, and I will write the post.
icon: 📣
task_displayed_data:
  - language_code: en
    name_for_user: LinkedIn post
    definition_for_user: Share a piece of news with the people who should hear it.
    json_input:
      - input_name: news
        type: text_area
        description_for_user: What do you want to share?
        description_for_system: The news, event or idea that the post is about
      - input_name: audience
        type: text_area
        description_for_user: Who is it for?
        description_for_system: The people that the post is for
        placeholder: Customers, job seekers, other engineers
      - input_name: tone
        type: drop_down_list
        description_for_user: Tone
        description_for_system: The tone of the post
        possible_values:
          - {value: professional, displayed_text: Professional}
          - {value: friendly, displayed_text: Friendly}
          - {value: enthusiastic, displayed_text: Enthusiastic}
actions:
  - name: add_hashtags
    label: Add hashtags
    instruction: Add three fitting hashtags at the end of the post.
