"""Document clustering: turn each text into a vector of word weights, and k-means finds the topics.

TF-IDF weighs a word by how often a text uses it and how few other texts do. The vectors have length 1, so
near ones use the same words in the same proportions, however long the texts are.
"""

import matplotlib.pyplot as plt
from figures import figure_path
from sklearn.feature_extraction.text import TfidfVectorizer

from core_ml import KMeans

DOCUMENTS = [
    "Knead the dough and bake the bread in a hot oven",
    "The telescope found a planet in orbit around a distant star",
    "The striker scored a late goal to win the match",
    "Mix flour and butter into a soft dough",
    "The moon takes a month to orbit our planet",
    "The keeper saved a penalty and the team won the match",
    "Bake the cake until the butter browns in the oven",
    "Through a telescope the galaxy shows star after star",
    "The coach praised the team for an early goal",
    "Good bread needs only flour, water, salt and an oven",
    "A rocket carried the telescope into orbit beyond the moon",
    "A penalty gave the striker the only goal for the team",
]

vectoriser = TfidfVectorizer(stop_words="english", min_df=2)
X = vectoriser.fit_transform(DOCUMENTS).toarray()
words = vectoriser.get_feature_names_out()
model = KMeans(3, n_init=20, random_state=0).fit(X)

for topic, centre in enumerate(model.cluster_centers_):
    print(f"Topic {topic}: {', '.join(words[centre.argsort()[::-1][:3]])}")
    for document, label in zip(DOCUMENTS, model.labels_, strict=True):
        if label == topic:
            print(f"    {document}")

rows, columns = model.labels_.argsort(), model.cluster_centers_.argmax(axis=0).argsort()
figure, ax = plt.subplots(figsize=(11, 5), layout="constrained")
ax.imshow(X[rows][:, columns], cmap="Blues", aspect="auto")
ax.set_xticks(range(len(words)), words[columns], rotation=60, ha="right", rotation_mode="anchor")
ax.set_yticks(range(len(rows)), [DOCUMENTS[row] for row in rows])
ax.set_title("Word weights, sorted by cluster")
figure.savefig(figure_path("document_clustering"))
