# The techniques of SemEval-2024 Task 4, subtask 1 (Dimitrov et al., 2024). Parent: children.
Ethos:
  - Ad Hominem
  - Bandwagon
  - Appeal to authority
  - Glittering generalities (Virtue)
Pathos:
  - Exaggeration/Minimisation
  - Loaded Language
  - Flag-waving
  - Appeal to fear/prejudice
Logos:
  - Justification
  - Reasoning
  - Repetition
  - Obfuscation, Intentional vagueness, Confusion
Ad Hominem:
  - Name calling/Labeling
  - Doubt
  - Smears
  - Reductio ad hitlerum
  - Whataboutism
Justification:
  - Slogans
  - Bandwagon
  - Appeal to authority
  - Flag-waving
  - Appeal to fear/prejudice
Reasoning:
  - Distraction
  - Simplification
Distraction:
  - Misrepresentation of Someone's Position (Straw Man)
  - Presenting Irrelevant Data (Red Herring)
  - Whataboutism
Simplification:
  - Causal Oversimplification
  - Black-and-white Fallacy/Dictatorship
  - Thought-terminating cliché
