"""How near an embedder puts a query to texts that have nothing to do with it.

That is a cosine of 0.05 for one model and 0.75 for another, so it is measured, on sentences about nothing much.
"""

from typing import NamedTuple

import numpy as np

from memdb.engine.vectors.embedding import Vector
from memdb.inference.embedders import Embedder
from memdb.inference.failures import model_errors

_ENGLISH = """
    The meeting was moved to the second floor. | Keeps spare keys in a drawer | Thanks, that sounds good to me!
    I finally repainted the garden fence last weekend. | The invoice lists four crates of ceramic tiles.
    Collects old postcards | We waited an hour for the ferry. | Returns the checksum of an uploaded file
    The committee postponed its vote until spring. | My neighbour borrowed the ladder again. | Is left-handed
    Lichen grows slowly on bare granite. | Haha, I did not see that coming. | Has a library card
    Press and hold the button until the light turns green. | The goalkeeper was sent off in the second half.
    Could you make the second paragraph shorter? | Samples were dried overnight and weighed twice.
    She folded the towels and put them away. | The museum is closed for renovation. | I keep losing my gloves.
    Sorry, I was away from my desk. | A tenant must give notice in writing. | Stir the paint well before use.
    The choir rehearses in the old town hall. | Shares of the shipping firm fell slightly.
    He told a long story about his uncle. | Dislikes long phone calls
"""
# A line for each language. To a model that does not know a language, all its texts are alike.
_OTHER_LANGUAGES = """
    Der Nachbar hat sich die Leiter geliehen. | Sammelt alte Postkarten | Das Museum ist wegen eines Umbaus geschlossen.
    El vecino se llevó la escalera otra vez. | Colecciona postales antiguas | La reunión es en la segunda planta.
    Le colis est chez le gardien. | Range ses clés dans un tiroir | J'ai repeint la clôture du jardin.
    La stampante è senza carta. | Colleziona vecchie cartoline | Il coro prova nella sala del comune.
    A encomenda ficou com o porteiro. | Guarda as chaves numa gaveta | O museu está fechado para obras.
    De buurman heeft de ladder geleend. | Verzamelt oude ansichtkaarten | Het formulier is nog niet getekend.
    Sąsiad znowu pożyczył drabinę. | Zbiera stare pocztówki | Muzeum jest zamknięte na czas remontu.
    Grannen har lånat stegen igen. | Samlar på gamla vykort | Mötet är flyttat till andra våningen.
    Komşu merdiveni yine ödünç aldı. | Eski kartpostallar biriktiriyor | Toplantı ikinci kata alındı.
    Tetangga meminjam tangga lagi. | Mengoleksi kartu pos lama | Rapat dipindahkan ke lantai dua.
    Сосед опять взял лестницу. | Собирает старые открытки | Музей закрыт на ремонт.
    邻居又把梯子借走了。 | 喜欢收集旧明信片 | 博物馆正在装修。
"""
_IN_EACH_LANGUAGE = 3
# An embedder may give all these sentences one vector. Differences below this are rounding.
_LEAST_DEVIATION = 0.01


class Background(NamedTuple):
    # The mean of the English sentences' vectors, and that of each other language's.
    english: Vector
    others: Vector
    # How much nearer to each other two texts are for being in one language. It is 0 if the embedder knows them all.
    language_gap: float
    # How much the cosine of two unrelated texts varies.
    deviation: float

    def usual(self, query: Vector, *, is_english: bool) -> tuple[float, bool]:
        """The query's cosine with an unrelated text, and whether the embedder sets the query's language apart."""
        unit = query / np.linalg.norm(query)
        english, other = float(self.english @ unit), float((self.others @ unit).max())
        # The nearest of so many languages is a little nearer than English by chance.
        apart = not is_english and self.language_gap > self.deviation and other - english > self.language_gap / 3
        return other if apart else english, apart


_made: dict[tuple[type, str, int], Background] = {}


def background_of(embedder: Embedder, dimensions: int) -> Background:
    """Its first use in a process embeds one batch of 64 short sentences."""
    if (key := (type(embedder), embedder.name, dimensions)) not in _made:
        english, others = _sentences(_ENGLISH), _sentences(_OTHER_LANGUAGES)
        own, rest = np.split(_embedded(embedder, english + others, dimensions), [len(english)])
        languages = rest.reshape(-1, _IN_EACH_LANGUAGE, dimensions)
        gap = np.mean([_cosines(each).mean() for each in languages]) - (rest @ own.T).mean()
        # Some texts are a little nearer to all others. Subtracting the mean takes that out.
        deviation = _cosines(own - own.mean(axis=0)).std()
        _made[key] = Background(own.mean(axis=0), languages.mean(axis=1), gap, max(_LEAST_DEVIATION, float(deviation)))
    return _made[key]


def _embedded(embedder: Embedder, texts: list[str], dimensions: int) -> Vector:
    """Unlike `embed_texts` it accepts a zero vector, which an embedder may give for words that it does not know."""
    with model_errors(f'Embedder "{embedder.name}" failed'):
        vectors = np.array(list(embedder.embed_documents(texts)), np.float32).reshape(len(texts), dimensions)
    vectors = np.nan_to_num(vectors, posinf=0, neginf=0)
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    vectors /= np.where(lengths > 0, lengths, 1)
    return vectors


def _cosines(vectors: Vector) -> Vector:
    return (vectors @ vectors.T)[np.triu_indices(len(vectors), 1)]


def _sentences(lines: str) -> list[str]:
    return [sentence.strip() for line in lines.strip().splitlines() for sentence in line.split("|")]
