# The 2021 memes, with the Arabic paragraphs of ArMPro (Hasanain et al., 2024) as one more test.
# Put ArMPro's file in $PERSUASION_DATA/armpro yourself; its licence is CC BY-NC-SA 4.0.
name: semeval2021
extra:
  armpro:
    path: armpro
