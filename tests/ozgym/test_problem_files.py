"""Each kind of file gives the model that the same problem has when it is written in code."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ozgym
from ozgym.files.export import write_csv
from ozgym.files.problems import read_chain, read_links, read_problem

EXAMPLES = Path(__file__).parents[2] / "examples"
HEADER = "state,action,next_state,probability,reward,terminated\n"


@pytest.fixture
def file(tmp_path):
    def write(text, name="problem.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.mark.parametrize("name", ["machine.csv", "machine.xlsx", "machine.ozgym"])
def test_the_machine_example_in_each_form(name):
    mdp = read_problem(EXAMPLES / name)
    assert (mdp.states, mdp.discount, mdp.start.tolist()) == (
        ["good", "worn", "broken", "sold"],
        0.9,
        [1, 0, 0, 0],
    )
    assert mdp.outcomes("broken", "scrap") == [(1, "sold", 12, True)]
    assert mdp.legal.sum(axis=1)[:3].tolist() == [1, 2, 2]
    serviced = np.linalg.solve(np.eye(2) - 0.9 * np.array([[0.75, 0.25], [0.9, 0.1]]), [10, -2.5])
    assert ozgym.solve(mdp).values[:2] == pytest.approx(serviced)


@pytest.mark.parametrize("name", ["machine.csv", "machine.ozgym"])
def test_the_discount_and_the_start_can_be_replaced(name):
    mdp = read_problem(EXAMPLES / name, discount=0.5, start={"worn": 0.25, "broken": 0.75})
    assert (mdp.discount, mdp.start.tolist()) == (0.5, [0, 0.25, 0.75, 0])


@settings(max_examples=20)
@given(seed=st.integers(0, 1000), n_states=st.integers(2, 6))
def test_a_random_model_survives_as_a_shuffled_table(tmp_path_factory, seed, n_states):
    original = ozgym.problems.garnet(n_states, 3, 2, seed)
    rows = [
        (state, action, outcome.state, outcome.probability, outcome.reward)
        for state in original.states
        for action in original.actions
        for outcome in original.outcomes(state, action)
    ]
    np.random.default_rng(seed).shuffle(rows)
    write_csv(path := tmp_path_factory.getbasetemp() / "garnet.csv", HEADER.split(",")[:5], rows)
    mdp = read_problem(path, 0.95, start=1)
    assert mdp.states[mdp.start.argmax()] == "1"
    for state, action, after, chance, reward in rows:
        assert pytest.approx((chance, str(after), reward, False)) in map(
            tuple, mdp.outcomes(str(state), str(action))
        )


def test_ten_times_the_rows_take_about_ten_times_the_memory(file):
    def peak(n_rows):
        path = file(HEADER + "".join(f"s{at},go,s{at // 2},1,{at}\n" for at in range(n_rows)))
        tracemalloc.start()
        try:
            read_problem(path, 0.9)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(10)  # the first read imports libraries
    assert peak(30_000) < 14 * peak(3_000)


def test_repeats_add_up_and_ending_belongs_to_the_row(file):
    path = file(HEADER + "0,go,0,1/3,0,\n0,go,0,1/3,-3,FALSE\n0,go,1,1/3,12,True\n1,go,0,1,5,0\n")
    assert ozgym.solve(read_problem(path, 0.9)).values == pytest.approx([15 / 2, 47 / 4])


def test_odd_labels_stay_as_typed(file):
    path = file(HEADER + "NA,None,007,1,0\n007,None,7,1,0\n7,null,NA,1,0\n")
    mdp = read_problem(path, 0.9)
    assert (mdp.states, mdp.actions) == (["NA", "007", "7"], ["None", "null"])


@pytest.mark.parametrize("twin", ["Go on", "go  on", "go\xa0on", "go on."])
def test_labels_that_look_alike_are_two_with_a_warning(file, twin):
    with pytest.warns(UserWarning, match="and 'go on' count as two"):
        assert read_problem(file(HEADER + f"a,{twin},a,1,0\na,go on,a,1,1\n"), 0.9).n_actions == 2


def test_settings_go_by_their_usual_names(file):
    mdp = read_problem(file("Discount factor: 0.5\nstart state = b\n" + HEADER + "a,go,b,1,0\nb,go,a,1,1\n"))
    assert (mdp.discount, mdp.start.tolist()) == (0.5, [0, 1])


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_problem, "horizon = 10\nfrom,to,p\na,a,1\n", "row 1: there is no setting 'horizon'"),
        (read_problem, "from,to,p,cost\na,a,1,5\n", "ignoring the column 'cost'"),
        (read_links, "from,to,clicks\na,b,5\n", "ignoring the column 'clicks'"),
    ],
)
def test_what_is_not_read_is_told(file, read, text, message):
    with pytest.warns(UserWarning, match=message):
        read(file(text))


@pytest.mark.filterwarnings("ignore:.*ignoring the column 'move'")
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gamma = 0.9\ndiscount = 0.5\n" + HEADER + "a,go,a,1,0\n", "row 2: the discount is set twice"),
        (
            HEADER + "home,go,hom,1,0,no\n",
            "row 2: state 'hom' is reached but has no rows.*did you mean 'home'",
        ),
        (HEADER + "a,go,end,.5,0,yes\na,go,end,.5,0,no\n", "row 3: state 'end' is reached"),
        (HEADER + "a,go,a,1,0\na,stay,a,0.9,0\n", "row 3: .* state 'a', action 'stay' sum to 0.9,.*missing"),
        (HEADER + "a,go,a,1,0\na,go,a,1,0\n", "row 2: .*sum to 2,.*listed twice"),
        (HEADER + "a,go,a,0.333,0\n" * 3, "sum to 0.999,.*1/3"),
        (HEADER + "a,go,a,100,0\n", "row 2, column 'probability': 100 is not a probability"),
        (HEADER + "a,go,a,1,0,maybe\n", "row 2, column 'terminated': 'maybe'"),
        (HEADER.replace("terminated", "terminates") + "a,go,a,1,0,yes\n", "rename column 'terminates'"),
        (HEADER.replace("action", "acton") + "a,go,a,1,0,yes\n", "rename column 'acton'"),
        ("state,action,next_state,probability\na,go,a,1\n", "no column 'reward'"),
        ("discount = high\n" + HEADER + "a,go,a,1,0\n", "discount must be .* not 'high'"),
        ("Title\nstrat = a\n" + HEADER + "a,go,a,1,0\n", "row 2: .*no setting 'strat'; write 'start'"),
        ("start = b\n" + HEADER + "a,go,a,1,0\n", "the start 'b' is none of the states"),
        ("start = b\n,a\na,1\n", "the start 'b' is none of the states"),
        (HEADER.replace("action", "move") + "a,go,a,1,0\na,stay,a,1,0\n", "name a column 'action'"),
        (HEADER + "a,go,a,1,0\n", "gives no discount; pass one"),
        ("state,next_state,probability,terminated\na,b,1,yes\nb,a,1,no\n", "terminates in 'b'"),
        ("0.5,0.5\n0.1,0.9\n0.2,0.8\n", "row 1: the header needs"),
        (",a,b\na,1,0\nc,0,1\n", "'b' must head one row and one column"),
        (",a,b\na,1,0\na,0,1\n", "row 3.*'a' has a row already"),
        (",a,b\na,0.5,0.1\nb,0.5,0.9\n", "row 2: .*from 'a' sum to 0.6,.*swap rows and columns"),
    ],
)
def test_a_faulty_table_is_explained(file, text, message):
    with pytest.raises(ValueError, match=r"problem\.csv.*" + message):
        read_problem(file(text))


def test_the_chain_examples():
    assert read_chain(EXAMPLES / "weather.csv").stationary_distribution() == pytest.approx([0.2, 0.4, 0.4])
    assert read_chain(EXAMPLES / "professor.csv").stationary_distribution() == pytest.approx([0.75, 0.25])


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("From \\ to;B;a\na;75%;1/4\nb;;1\n", "matrix.csv"),
        ("Moves\n\n\ta\tb\na\t.25\t.75\nb\t1\t0\n", "matrix.tsv"),
        (",a,b,Remarks\na,.25,.75,checked\nb,1,0,\n", "matrix.csv"),
        ("from to probability\na a .25\na b .75\nb a 1\n", "list.txt"),
    ],
)
def test_a_chain_however_it_is_laid_out(file, text, name):
    chain = read_chain(file(text, name))
    assert (chain.states, chain.matrix.toarray().tolist()) == (["a", "b"], [[0.25, 0.75], [1, 0]])


def test_a_chain_with_rewards_that_ends(file):
    path = file("start = a\nstate,next_state,p,reward,terminated\na,a,1/2,2\na,end,1/2,4,yes\n")
    chain = read_chain(path)
    assert (chain.values().tolist(), chain.start.tolist()) == ([6, 0], [1, 0])
    assert read_problem(path, discount=0.5).values() == pytest.approx([4, 0])


def test_actions_are_no_chain(file):
    for path in EXAMPLES / "machine.csv", file(HEADER + "a,go,a,1,0\n"):
        with pytest.raises(ValueError, match="with actions, not a chain"):
            read_chain(path)


def test_a_map_takes_settings_and_names_its_faults(file):
    path = file("living_reward = -1\nfences = [[[0, 0], [0, 1]]]\nS.G\n...\n", "map.txt")
    assert ozgym.solve(read_problem(path, 1)).expected_return == pytest.approx(-4)
    assert ozgym.solve(
        read_problem(path, 1, start=(1, 2), living_reward=-3)
    ).expected_return == pytest.approx(-3)
    with pytest.raises(ValueError, match=r"map\.txt, read as a map: line 2, cell 2"):
        read_problem(file("S.G\n.?.\n", "map.txt"))
    with pytest.raises(ValueError, match="no setting 'slip'"):
        read_problem(EXAMPLES / "machine.csv", slip=0.1)


def test_a_saved_solution_gives_its_model_and_a_cut_file_is_refused(tmp_path):
    ozgym.solve(ozgym.problems.maze()).save(path := tmp_path / "maze")
    assert read_problem(path).n_states == 16
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(ValueError, match="cut off"):
        read_problem(path)


def test_a_function_gets_the_settings_and_the_discount():
    mdp = read_problem(f"{EXAMPLES / 'robot.py'}:recycling_robot", discount=0.5, rescue=-7)
    assert (mdp.discount, mdp.outcomes("low", "search")[1].reward) == (0.5, -7)


def test_a_file_of_code_can_import_its_neighbours(file, monkeypatch):
    monkeypatch.syspath_prepend("")  # so that the path is put back
    file("ROWS = [[0, 1], [1, 0]]\n", "flip_rows.py")
    path = file("import ozgym, flip_rows\nflip = ozgym.MarkovChain(flip_rows.ROWS)\n", "flip.py")
    assert read_chain(f"{path}:flip").matrix.toarray().tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("ending", "given", "message"),
    [
        ("", {}, "name a function.*recycling_robot"),
        (":robot", {}, "has no 'robot'; it defines recycling_robot"),
        (":recycling_robot", {"speed": 2}, "unexpected keyword argument 'speed'"),
    ],
)
def test_a_wrong_name_in_code_is_explained(ending, given, message):
    with pytest.raises(ValueError, match=message):
        read_problem(f"{EXAMPLES / 'robot.py'}{ending}", **given)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("ozgym.problems.dice()", r"own\.py:build gave None; return an MDP"),
        ("return dice()", r"own\.py, line 3: NameError: name 'dice'"),
        ("return (", r"own\.py, line 3: .*never closed"),
        ("return ozgym.problems.dice(cap=-1)", r"own\.py, line 3: cap must be"),
    ],
)
def test_a_fault_in_code_is_placed(file, monkeypatch, body, message):
    monkeypatch.syspath_prepend("")  # so that the path is put back
    monkeypatch.chdir(file(f"import ozgym\ndef build():\n    {body}\n", "own.py").parent)
    with pytest.raises(ValueError, match=message):
        read_problem("own.py:build")


@pytest.mark.parametrize(
    "text",
    [
        "source,target\n1,02\n02,3\n1,3\n1,3\n",
        "To;Weight;From\n02;1;1\n3;;02\n3;2;1\n",
        "1,02\n02,3\n1,3\n1,3\n",
        "1 02 1\n02 3 1\n1 3 2\n",
        "# A graph\n# FromNodeId\tToNodeId\n1\t02\n02\t3\n1\t3\n1\t3\n",
        "# my links\n1 02\n02 3\n# more\n% from 1 to 3, twice\n1 3\n1 3\n",
        "# target source\n02 1\n3 02\n3 1\n3 1\n",
        "from,to\n1,02\n02,3\n3,\n1,3\n1,3\n",
    ],
)
def test_links_however_they_are_listed(file, text):
    adjacency, pages = read_links(file(text))
    assert (pages, adjacency.toarray().tolist()) == (["1", "02", "3"], [[0, 1, 2], [0, 0, 1], [0, 0, 0]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("citing,cited\na,b\nb,c\n", "row 1: cannot tell.*source,target"),
        ("source,target,weight\na,b,-1\n", "row 2.*negative"),
        ("a,b\nb,a,2\na,c,3\nc,a,1\n", "row 1: cannot tell whether 'a,b' is a title or a link"),
        ("home,page\npage,link\nlink,home\n", "row 2: cannot tell whether this is the header or a link"),
        ("source,target\na,b\n,b\n", "row 3.*empty"),
        ("source,target\na,\nb,\n", "holds no link"),
        ("0,1,1\n1,0,0\n1,1,0\n", "looks like a matrix"),
    ],
)
def test_faulty_links_are_explained(file, text, message):
    with pytest.raises(ValueError, match=message):
        read_links(file(text))


def test_a_hashtag_is_a_page_and_no_comment(file):
    assert read_links(file("#cats,#dogs\n#dogs,#cats\n"))[1] == ["#cats", "#dogs"]
