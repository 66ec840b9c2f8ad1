"""The classic recipe as scripts write it, with gensim and nltk."""

import gzip
import json
import sys

from gensim.corpora import Dictionary
from gensim.models import LdaMulticore
from gensim.parsing.preprocessing import STOPWORDS
from gensim.utils import simple_preprocess
from nltk import SnowballStemmer, WordNetLemmatizer
from sklearn.datasets import _twenty_newsgroups as mail


def plain_loop(texts):
    stemmer, lemmatizer = SnowballStemmer("english"), WordNetLemmatizer()
    documents = []
    for text in texts:
        text = mail.strip_newsgroup_header(text)
        text = mail.strip_newsgroup_quoting(mail.strip_newsgroup_footer(text))
        words = [
            word for word in simple_preprocess(text) if word not in STOPWORDS and len(word) > 3
        ]
        documents.append([stemmer.stem(lemmatizer.lemmatize(word, "v")) for word in words])
    dictionary = Dictionary(documents)
    dictionary.filter_extremes(no_below=20, no_above=0.2)
    return dictionary, [dictionary.doc2bow(document) for document in documents]


def gensim_lda(corpus, id2word):
    return LdaMulticore(
        corpus, num_topics=12, id2word=id2word, passes=50, workers=2, eval_every=None
    )


if __name__ == "__main__":
    with gzip.open(sys.argv[1], "rt") as lines:
        id2word, corpus = plain_loop([json.loads(line)["text"] for line in lines])
    print(gensim_lda(corpus, id2word).show_topics())
