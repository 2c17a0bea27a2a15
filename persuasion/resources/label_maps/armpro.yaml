# The 23 techniques of ArMPro (Hasanain et al., 2024) in our taxonomy. The map is model-written:
# it matches the techniques by name and definition, and drops those that have no counterpart.
Appeal_to_Authority: Appeal to authority
Appeal_to_Fear-Prejudice: Appeal to fear/prejudice
Appeal_to_Hypocrisy: Whataboutism
Appeal_to_Popularity: Bandwagon
Appeal_to_Time: null
Appeal_to_Values: null
Causal_Oversimplification: Causal Oversimplification
Consequential_Oversimplification: Simplification
Conversation_Killer: Thought-terminating cliché
Doubt: Doubt
Exaggeration-Minimisation: Exaggeration/Minimisation
False_Dilemma-No_Choice: Black-and-white Fallacy/Dictatorship
Flag_Waving: Flag-waving
Guilt_by_Association: Reductio ad hitlerum
Loaded_Language: Loaded Language
Name_Calling-Labeling: Name calling/Labeling
Obfuscation-Vagueness-Confusion: Obfuscation, Intentional vagueness, Confusion
Questioning_the_Reputation: Smears
Red_Herring: Presenting Irrelevant Data (Red Herring)
Repetition: Repetition
Slogans: Slogans
Straw_Man: Misrepresentation of Someone's Position (Straw Man)
Whataboutism: Whataboutism
no_technique: null
