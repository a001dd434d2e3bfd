! Calls what the example leaves out of the Fortran module, from a program that owns MPI.
module kinds
    use gdrt
    use mpi
    implicit none
    integer(c_size_t), parameter :: word = 4
    integer, target :: offset = 0
contains
    subroutine check(condition, what)
        logical, intent(in) :: condition
        character(*), intent(in) :: what
        if (.not. condition) error stop what // ": " // gdrt_last_error()
    end subroutine

    integer function take(future)
        type(c_ptr), intent(in) :: future
        call check(gdrt_get(future, take, word) == GDRT_OK, "get")
        call gdrt_release(future)
    end function

    integer(c_int) function set_up(task, state) bind(c)
        type(c_ptr), value :: task
        type(c_ptr), intent(inout) :: state
        character(:), allocatable :: folder
        set_up = gdrt_task_folder(task, folder)
        if (folder(1:1) == "/") offset = 100
        state = c_loc(offset)
    end function

    ! The sum of its state, its arguments and its inputs.
    integer(c_int) function add(task) bind(c)
        type(c_ptr), value :: task
        integer, pointer :: state, numbers(:)
        type(c_ptr) :: address
        integer(c_size_t) :: bytes
        integer :: total, i
        call c_f_pointer(gdrt_task_state(task), state)
        call c_f_pointer(gdrt_task_args(task), numbers, [gdrt_task_args_size(task) / word])
        total = state
        if (gdrt_task_args_size(task) > 0) total = total + sum(numbers)
        do i = 0, gdrt_task_input_count(task) - 1
            call check(gdrt_task_input(task, i, GDRT_MEMORY_HOST, address, bytes) == GDRT_OK, "input")
            call c_f_pointer(address, numbers, [bytes / word])
            total = total + sum(numbers)
        end do
        add = gdrt_task_return(task, total, word)
    end function

    integer(c_int) function deal(task) bind(c)
        type(c_ptr), value :: task
        integer :: i
        do i = 0, gdrt_task_output_count(task) - 1
            deal = gdrt_task_forward(task, i, 0, i * word, word)
        end do
    end function

    integer(c_int) function count_ranks(task) bind(c)
        type(c_ptr), value :: task
        integer :: ranks, error
        call mpi_comm_size(gdrt_task_comm(task), ranks, error)
        count_ranks = gdrt_task_return(task, 10 * ranks + gdrt_task_worker(task), word)
    end function

    integer(c_int) function refuse(task) bind(c)
        type(c_ptr), value :: task
        refuse = gdrt_task_fail(task, "100%s wrong on attempt " // achar(48 + gdrt_task_attempt(task)))
    end function

    integer(c_size_t) function size_of(future)
        type(c_ptr), intent(in) :: future
        call check(gdrt_get_size(future, size_of) == GDRT_OK, "a size")
        call gdrt_release(future)
    end function

    type(c_ptr) function call_with_assumed_size(rt, numbers, bytes)
        type(c_ptr), intent(in) :: rt
        integer, intent(in) :: numbers(*)
        integer(c_size_t), intent(in), optional :: bytes
        call_with_assumed_size = gdrt_call(rt, "add", numbers, bytes)
    end function

    ! Each is caught before the runtime is needed.
    subroutine make_mistake(which)
        character(*), intent(in) :: which
        type(c_ptr) :: futures(5)
        integer :: numbers(4), status
        numbers = 0
        futures = c_null_ptr
        if (which == "put") futures(1) = gdrt_put(c_null_ptr, numbers, 17_c_size_t)
        if (which == "get") status = gdrt_get(c_null_ptr, numbers(1), 2 * word)
        if (which == "args") futures(1) = gdrt_call(c_null_ptr, "add", numbers, -1_c_size_t)
        if (which == "map") status = gdrt_map(c_null_ptr, "add", futures(:2), numbers, 4 * word)
        if (which == "no-size") futures(1) = call_with_assumed_size(c_null_ptr, numbers)
        if (which == "wrap") status = gdrt_map(c_null_ptr, "add", futures(:4), numbers, 2_c_size_t**62 + 1)
        if (which == "few-items") status = gdrt_map(c_null_ptr, "add", futures, numbers, word)
        if (which == "scatter") status = gdrt_scatter(c_null_ptr, numbers, word, 5_c_size_t, futures)
        if (which == "outputs") status = gdrt_map_futures(c_null_ptr, "add", futures(:3), futures(4:))
    end subroutine

    subroutine drive(rt)
        type(c_ptr), intent(in) :: rt
        type(c_ptr) :: one(1), pieces(2), sums(2)
        integer :: numbers(4), pair(2), place
        integer, allocatable :: none(:)
        character(:), allocatable :: text
        numbers = [1, 2, 30, 40]
        call check(gdrt_worker_count(rt) == 2, "workers")
        call check(take(gdrt_call(rt, "add   ")) == 100, "a padded name")
        call check(take(gdrt_call(rt, "add", numbers(::2), 2 * word)) == 131, "strided arguments")
        call check(take(gdrt_call(rt, "add", numbers, word)) == 101, "some of them")
        call check(take(call_with_assumed_size(rt, numbers, 3 * word)) == 133, "an assumed size")
        call check(gdrt_map(rt, "add", sums, reshape(numbers, [2, 2]), 2 * word) == GDRT_OK, "a map of columns")
        call check(gdrt_gather(sums, numbers(::2), 2 * word) == GDRT_OK, "a strided gather")
        call check(all(numbers == [103, 2, 170, 40]), "the columns' sums")
        call gdrt_release_all(sums)
        call check(gdrt_map(rt, "add", sums, numbers, word) == GDRT_OK, "a map of the first elements")
        call check(all([take(sums(1)), take(sums(2))] == [203, 102]), "their sums")
        call check(size_of(gdrt_put(rt, ["abc", "def"], 6_c_size_t)) == 6, "an array of texts")
        text = "seven  "
        call check(size_of(gdrt_put(rt, text, 7_c_size_t)) == 7, "a text of deferred length")
        call check(size_of(gdrt_put(rt, trim(text), 5_c_size_t)) == 5, "a trimmed one")
        call check(size_of(gdrt_put(rt, text // "x", 8_c_size_t)) == 8, "a joined one")
        do place = -2, 0
            call check(size_of(gdrt_put(rt, numbers(1:place), 0_c_size_t)) == 0, "an empty section")
            allocate (none(place))
            call check(size_of(gdrt_put(rt, none, 0_c_size_t)) == 0, "an empty array")
            deallocate (none)
        end do
        call check(gdrt_version() >= 10000, "the version")
        numbers = [1, 2, 30, 40]

        call check(gdrt_scatter(rt, numbers, word, 4_c_size_t, pieces) == GDRT_OK, "scatter")
        call check(gdrt_map_futures(rt, "add", pieces, sums, 5, word) == GDRT_OK, "map")
        call check(gdrt_wait_any(sums(2:), GDRT_FOREVER, place) == GDRT_OK, "any")
        call check(place == 1, "its place")
        call check(all([take(sums(1)), take(sums(2))] == [108, 175]), "the map's sums")
        call check(gdrt_shuffle(rt, "deal", "add", pieces, sums) == GDRT_OK, "shuffle")
        call check(gdrt_wait_all(sums, GDRT_FOREVER) == GDRT_OK, "all")
        call check(all([take(sums(1)), take(sums(2))] == [131, 142]), "the shuffle's sums")
        call check(gdrt_submit(rt, "deal", sums, inputs=pieces(2:), worker=1, priority=3) == GDRT_OK, "submit")
        call check(all([take(sums(1)), take(sums(2))] == [30, 40]), "two outputs")
        call check(take(gdrt_run_per_node(rt, "add", inputs=pieces)) == 173, "per node")

        call check(gdrt_submit(rt, "count_ranks", one, n_ranks=2) == GDRT_OK, "a multi-rank task")
        call check(gdrt_get(one(1), pair, 2 * word) == GDRT_OK, "its result")
        call check(sum(pair) == 41, "its communicator")
        call check(gdrt_submit(rt, "refuse", one, retries=2) == GDRT_OK, "a failing task")
        call check(gdrt_wait(one(1), GDRT_FOREVER) == GDRT_ERR_TASK, "its status")
        call check(index(gdrt_last_error(), "100%s wrong on attempt 2") > 0, "its message")
        print "(a)", "all is well"
    end subroutine
end module

program whole_module
    use kinds
    implicit none
    type(c_ptr) :: rt
    integer :: rank, error
    character(16) :: mistake
    call get_command_argument(1, mistake)
    call make_mistake(mistake)
    call check(gdrt_start(mpi_comm_world, rt) == GDRT_ERR_INVALID, "a start before MPI's")
    call mpi_init_thread(mpi_thread_funneled, rank, error)
    call mpi_comm_rank(mpi_comm_world, rank, error)
    call check(gdrt_configure("GDRT_DEVICE", "abacus") == GDRT_ERR_INVALID, "a bad setting")
    call check(gdrt_configure("GDRT_DEVICE") == GDRT_OK, "no setting")
    call gdrt_register("add", add, setup=set_up, version=2)
    call gdrt_register("deal", deal)
    call gdrt_register("count_ranks", count_ranks)
    call gdrt_register("refuse", refuse)
    call check(gdrt_start(mpi_comm_world, rt, merge(GDRT_ROLE_CLIENT, GDRT_ROLE_WORKER, rank == 0)) == GDRT_OK, "start")
    if (rank == 0) call drive(rt)
    call check(gdrt_stop(rt) == GDRT_OK, "stop")
    call mpi_finalize(error)
end program
