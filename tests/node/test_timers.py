from testbed.node.timers import Timers


def test_each_node_comes_up_once_at_the_earliest_time_that_it_was_given():
    timers = Timers()
    for node, due_ns in (("a", 30), ("b", 20), ("a", 10), ("b", 25), ("c", 40)):
        timers.set(node, due_ns)
    assert (timers.next_ns(latest_ns=99), timers.next_ns(latest_ns=5)) == (10, 5)
    assert [timers.take_due(now_ns) for now_ns in (9, 35, 35, 40)] == [[], ["a", "b"], [], ["c"]]
    assert timers.next_ns(latest_ns=99) == 99
