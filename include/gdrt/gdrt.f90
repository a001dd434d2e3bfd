! libgdrt's task API for Fortran 2018. Compile this file with your program, since compilers cannot
! read each other's modules. Each name means what it does in the C headers beside it, but:
!
!   - handles are type(c_ptr);
!   - sizes are bytes, as c_sizeof gives them, and one beyond its data stops the program;
!   - names are ordinary strings, whose trailing blanks are dropped;
!   - a descriptor's fields are optional arguments, and an array's count is its size;
!   - a communicator is an integer: with mpi_f08, give comm%mpi_val.
!
! Workers, inputs, outputs and indexes are numbered from 0, as in C, but for gdrt_wait_any's.
module gdrt
    use, intrinsic :: iso_c_binding
    implicit none
    private

    public :: c_ptr, c_null_ptr, c_int, c_size_t, c_int64_t, c_double, c_f_pointer, c_loc, c_sizeof, c_associated
    public :: gdrt_task_fn, gdrt_setup_fn, gdrt_teardown_fn, gdrt_driver_fn
    public :: gdrt_version, gdrt_last_error, gdrt_configure, gdrt_register, gdrt_main, gdrt_attach, gdrt_detach
    public :: gdrt_start, gdrt_stop, gdrt_phase_begin, gdrt_phase_end
    public :: gdrt_worker_count, gdrt_node_count, gdrt_wait_for_workers
    public :: gdrt_call, gdrt_submit, gdrt_map, gdrt_map_futures, gdrt_run_per_worker, gdrt_run_per_node
    public :: gdrt_shuffle, gdrt_put, gdrt_broadcast, gdrt_scatter, gdrt_publish, gdrt_withdraw
    public :: gdrt_wait, gdrt_wait_all, gdrt_wait_any, gdrt_get, gdrt_get_into, gdrt_get_size, gdrt_view
    public :: gdrt_gather, gdrt_cancel, gdrt_retain, gdrt_release, gdrt_release_all
    public :: gdrt_queue_new, gdrt_queue_add, gdrt_queue_next, gdrt_queue_free
    public :: gdrt_save_state, gdrt_load_state, gdrt_is_draining
    public :: gdrt_task_args, gdrt_task_args_size, gdrt_task_input_count, gdrt_task_output_count
    public :: gdrt_task_index, gdrt_task_worker, gdrt_task_node, gdrt_task_threads, gdrt_task_attempt
    public :: gdrt_task_is_cancelled, gdrt_task_state, gdrt_task_runtime, gdrt_task_folder, gdrt_task_stream
    public :: gdrt_task_comm, gdrt_task_input, gdrt_task_input_size, gdrt_task_read, gdrt_task_budget
    public :: gdrt_task_output, gdrt_task_append, gdrt_task_alloc, gdrt_task_free, gdrt_task_forward
    public :: gdrt_task_return, gdrt_task_fail

    integer(c_int), parameter, public :: GDRT_OK = 0, GDRT_ERR_INVALID = 1, GDRT_ERR_TASK = 2, &
        GDRT_ERR_MEMORY = 3, GDRT_ERR_TIMEOUT = 4, GDRT_ERR_DEVICE = 5, GDRT_ERR_SYSTEM = 6, &
        GDRT_ERR_LOST = 7, GDRT_ERR_STOPPED = 8, GDRT_ERR_CANCELLED = 9, GDRT_ERR_OVERFLOW = 10, &
        GDRT_ERR_DRAINED = 11
    integer(c_int), parameter, public :: GDRT_MEMORY_HOST = 0, GDRT_MEMORY_DEVICE = 1
    integer(c_int), parameter, public :: GDRT_ROLE_HYBRID = 0, GDRT_ROLE_CLIENT = 1, GDRT_ROLE_WORKER = 2
    integer(c_int), parameter, public :: GDRT_PLACEMENT_ADOPT = 0, GDRT_PLACEMENT_PLAN = 1
    integer(c_int), parameter, public :: GDRT_SAVE = 256, GDRT_EXIT_DRAINED = 75
    real(c_double), parameter, public :: GDRT_FOREVER = -1.0_c_double

    abstract interface
        integer(c_int) function gdrt_task_fn(task) bind(c)
            import
            type(c_ptr), value :: task
        end function
        integer(c_int) function gdrt_setup_fn(task, state) bind(c)
            import
            type(c_ptr), value :: task
            type(c_ptr), intent(inout) :: state
        end function
        subroutine gdrt_teardown_fn(state) bind(c)
            import
            type(c_ptr), value :: state
        end subroutine
        integer function gdrt_driver_fn(rt)
            import
            type(c_ptr), intent(in) :: rt
        end function
    end interface

    type, bind(c) :: kind_desc
        integer(c_size_t) :: struct_size = 0
        type(c_ptr) :: name = c_null_ptr
        type(c_funptr) :: host = c_null_funptr, cuda = c_null_funptr
        type(c_funptr) :: setup = c_null_funptr, teardown = c_null_funptr
        type(c_ptr) :: state = c_null_ptr
        integer(c_int64_t) :: version = 0
    end type

    type, bind(c) :: task_desc
        integer(c_size_t) :: struct_size = 0
        type(c_ptr) :: kind = c_null_ptr, args = c_null_ptr
        integer(c_size_t) :: args_size = 0
        type(c_ptr) :: inputs = c_null_ptr
        integer(c_int) :: n_inputs = 0, n_outputs = 0, where = 0, priority = 0, retries = 0, n_ranks = 0
        integer(c_int64_t) :: flags = 0
    end type

    type, bind(c) :: shuffle_desc
        integer(c_size_t) :: struct_size = 0
        type(c_ptr) :: split = c_null_ptr, combine = c_null_ptr, args = c_null_ptr
        integer(c_size_t) :: args_size = 0
        type(c_ptr) :: inputs = c_null_ptr
        integer(c_int) :: n_inputs = 0, n_partitions = 0, priority = 0
        type(c_ptr) :: shared = c_null_ptr
        integer(c_int64_t) :: flags = 0
    end type

    type, bind(c) :: start_desc
        integer(c_size_t) :: struct_size = 0
        integer(c_int) :: role = 0, placement = 0
        type(c_ptr) :: host_allocator = c_null_ptr, device_allocator = c_null_ptr
    end type

    ! A descriptor, with the copies that it points to.
    type :: submission
        type(task_desc) :: desc
        character(:, c_char), allocatable :: kind
        type(c_ptr), allocatable :: inputs(:)
    end type

    procedure(gdrt_driver_fn), pointer :: the_driver => null()

    interface
        integer(c_int) function gdrt_version() bind(c)
            import
        end function
        integer(c_int) function gdrt_detach(rt) bind(c)
            import
            type(c_ptr), value :: rt
        end function
        integer(c_int) function gdrt_stop(rt) bind(c)
            import
            type(c_ptr), value :: rt
        end function
        integer(c_int) function gdrt_phase_begin(rt) bind(c)
            import
            type(c_ptr), value :: rt
        end function
        integer(c_int) function gdrt_phase_end(rt) bind(c)
            import
            type(c_ptr), value :: rt
        end function
        integer(c_int) function gdrt_worker_count(rt) bind(c)
            import
            type(c_ptr), value :: rt
        end function
        integer(c_int) function gdrt_node_count(rt) bind(c)
            import
            type(c_ptr), value :: rt
        end function
        integer(c_int) function gdrt_wait_for_workers(rt, count, timeout_seconds) bind(c)
            import
            type(c_ptr), value :: rt
            integer(c_int), value :: count
            real(c_double), value :: timeout_seconds
        end function
        integer(c_int) function gdrt_is_draining(rt) bind(c)
            import
            type(c_ptr), value :: rt
        end function
        type(c_ptr) function gdrt_publish(rt, data, bytes, memory, stream) bind(c)
            import
            type(c_ptr), value :: rt, data, stream
            integer(c_size_t), value :: bytes
            integer(c_int), value :: memory
        end function
        type(c_ptr) function gdrt_withdraw(published) bind(c)
            import
            type(c_ptr), value :: published
        end function
        integer(c_int) function gdrt_wait(future, timeout_seconds) bind(c)
            import
            type(c_ptr), value :: future
            real(c_double), value :: timeout_seconds
        end function
        integer(c_int) function gdrt_get_into(future, out, bytes, memory, stream) bind(c)
            import
            type(c_ptr), value :: future, out, stream
            integer(c_size_t), value :: bytes
            integer(c_int), value :: memory
        end function
        integer(c_int) function gdrt_get_size(future, bytes) bind(c)
            import
            type(c_ptr), value :: future
            integer(c_size_t), intent(out) :: bytes
        end function
        integer(c_int) function gdrt_view(future, data, bytes) bind(c)
            import
            type(c_ptr), value :: future
            type(c_ptr), intent(out) :: data
            integer(c_size_t), intent(out) :: bytes
        end function
        integer(c_int) function gdrt_cancel(future) bind(c)
            import
            type(c_ptr), value :: future
        end function
        type(c_ptr) function gdrt_retain(future) bind(c)
            import
            type(c_ptr), value :: future
        end function
        subroutine gdrt_release(future) bind(c)
            import
            type(c_ptr), value :: future
        end subroutine
        type(c_ptr) function gdrt_queue_new(rt) bind(c)
            import
            type(c_ptr), value :: rt
        end function
        integer(c_int) function gdrt_queue_add(queue, future, tag) bind(c)
            import
            type(c_ptr), value :: queue, future
            integer(c_int64_t), value :: tag
        end function
        integer(c_int) function gdrt_queue_next(queue, timeout_seconds, future, tag) bind(c)
            import
            type(c_ptr), value :: queue
            real(c_double), value :: timeout_seconds
            type(c_ptr), intent(out) :: future
            integer(c_int64_t), intent(out), optional :: tag
        end function
        subroutine gdrt_queue_free(queue) bind(c)
            import
            type(c_ptr), value :: queue
        end subroutine
        type(c_ptr) function gdrt_task_args(task) bind(c)
            import
            type(c_ptr), value :: task
        end function
        integer(c_size_t) function gdrt_task_args_size(task) bind(c)
            import
            type(c_ptr), value :: task
        end function
        integer(c_int) function gdrt_task_input_count(task) bind(c)
            import
            type(c_ptr), value :: task
        end function
        integer(c_int) function gdrt_task_output_count(task) bind(c)
            import
            type(c_ptr), value :: task
        end function
        integer(c_int) function gdrt_task_index(task) bind(c)
            import
            type(c_ptr), value :: task
        end function
        integer(c_int) function gdrt_task_worker(task) bind(c)
            import
            type(c_ptr), value :: task
        end function
        integer(c_int) function gdrt_task_node(task) bind(c)
            import
            type(c_ptr), value :: task
        end function
        integer(c_int) function gdrt_task_threads(task) bind(c)
            import
            type(c_ptr), value :: task
        end function
        integer(c_int) function gdrt_task_attempt(task) bind(c)
            import
            type(c_ptr), value :: task
        end function
        integer(c_int) function gdrt_task_is_cancelled(task) bind(c)
            import
            type(c_ptr), value :: task
        end function
        type(c_ptr) function gdrt_task_state(task) bind(c)
            import
            type(c_ptr), value :: task
        end function
        type(c_ptr) function gdrt_task_runtime(task) bind(c)
            import
            type(c_ptr), value :: task
        end function
        type(c_ptr) function gdrt_task_stream(task) bind(c)
            import
            type(c_ptr), value :: task
        end function
        integer(c_int) function gdrt_task_comm(task) bind(c, name="gdrt_task_comm_f")
            import
            type(c_ptr), value :: task
        end function
        integer(c_int) function gdrt_task_input(task, index, memory, data, bytes) bind(c)
            import
            type(c_ptr), value :: task
            integer(c_int), value :: index, memory
            type(c_ptr), intent(out) :: data
            integer(c_size_t), intent(out) :: bytes
        end function
        integer(c_size_t) function gdrt_task_input_size(task, index) bind(c)
            import
            type(c_ptr), value :: task
            integer(c_int), value :: index
        end function
        integer(c_int) function gdrt_task_read(task, index, offset, memory, out, bytes) bind(c)
            import
            type(c_ptr), value :: task, out
            integer(c_int), value :: index, memory
            integer(c_size_t), value :: offset, bytes
        end function
        integer(c_size_t) function gdrt_task_budget(task, memory) bind(c)
            import
            type(c_ptr), value :: task
            integer(c_int), value :: memory
        end function
        integer(c_int) function gdrt_task_output(task, index, memory, bytes, data) bind(c)
            import
            type(c_ptr), value :: task
            integer(c_int), value :: index, memory
            integer(c_size_t), value :: bytes
            type(c_ptr), intent(out) :: data
        end function
        integer(c_int) function gdrt_task_append(task, index, memory, data, bytes) bind(c)
            import
            type(c_ptr), value :: task, data
            integer(c_int), value :: index, memory
            integer(c_size_t), value :: bytes
        end function
        integer(c_int) function gdrt_task_alloc(task, memory, bytes, data) bind(c)
            import
            type(c_ptr), value :: task
            integer(c_int), value :: memory
            integer(c_size_t), value :: bytes
            type(c_ptr), intent(out) :: data
        end function
        integer(c_int) function gdrt_task_free(task, data) bind(c)
            import
            type(c_ptr), value :: task, data
        end function
        integer(c_int) function gdrt_task_forward(task, output, input, offset, bytes) bind(c)
            import
            type(c_ptr), value :: task
            integer(c_int), value :: output, input
            integer(c_size_t), value :: offset, bytes
        end function
    end interface

    ! The C functions behind this module's own.
    interface
        integer(c_size_t) function c_strlen(text) bind(c, name="strlen")
            import
            type(c_ptr), value :: text
        end function
        integer(c_size_t) function c_element_size(data) bind(c, name="gdrt_element_size_f")
            import
            type(*), intent(in) :: data(..)
        end function
        type(c_ptr) function c_last_error() bind(c, name="gdrt_last_error")
            import
        end function
        integer(c_int) function c_configure(name, value) bind(c, name="gdrt_configure")
            import
            character(kind=c_char), intent(in) :: name(*)
            character(kind=c_char), intent(in), optional :: value(*)
        end function
        integer(c_int) function c_register_kind(desc) bind(c, name="gdrt_register_kind")
            import
            type(kind_desc), intent(in) :: desc
        end function
        integer(c_int) function c_main(argc, argv, driver) bind(c, name="gdrt_main")
            import
            integer(c_int), value :: argc
            type(c_ptr), value :: argv
            type(c_funptr), value :: driver
        end function
        integer(c_int) function c_attach(scheduler_file, rt) bind(c, name="gdrt_attach")
            import
            character(kind=c_char), intent(in) :: scheduler_file(*)
            type(c_ptr), intent(out) :: rt
        end function
        integer(c_int) function c_start_f(comm, desc, rt) bind(c, name="gdrt_start_f")
            import
            integer(c_int), value :: comm
            type(start_desc), intent(in) :: desc
            type(c_ptr), intent(out) :: rt
        end function
        type(c_ptr) function c_call(rt, kind, args, bytes) bind(c, name="gdrt_call")
            import
            type(c_ptr), value :: rt, args
            character(kind=c_char), intent(in) :: kind(*)
            integer(c_size_t), value :: bytes
        end function
        integer(c_int) function c_submit(rt, desc, outputs) bind(c, name="gdrt_submit")
            import
            type(c_ptr), value :: rt
            type(task_desc), intent(in) :: desc
            type(c_ptr), intent(out) :: outputs(*)
        end function
        integer(c_int) function c_map(rt, desc, items, item_size, count, outputs) bind(c, name="gdrt_map")
            import
            type(c_ptr), value :: rt, items
            type(task_desc), intent(in) :: desc
            integer(c_size_t), value :: item_size, count
            type(c_ptr), intent(out) :: outputs(*)
        end function
        integer(c_int) function c_map_futures(rt, desc, futures, count, outputs) bind(c, name="gdrt_map_futures")
            import
            type(c_ptr), value :: rt
            type(task_desc), intent(in) :: desc
            type(c_ptr), intent(in) :: futures(*)
            integer(c_size_t), value :: count
            type(c_ptr), intent(out) :: outputs(*)
        end function
        type(c_ptr) function c_run_per_worker(rt, desc) bind(c, name="gdrt_run_per_worker")
            import
            type(c_ptr), value :: rt
            type(task_desc), intent(in) :: desc
        end function
        type(c_ptr) function c_run_per_node(rt, desc) bind(c, name="gdrt_run_per_node")
            import
            type(c_ptr), value :: rt
            type(task_desc), intent(in) :: desc
        end function
        integer(c_int) function c_shuffle(rt, desc, outputs) bind(c, name="gdrt_shuffle")
            import
            type(c_ptr), value :: rt
            type(shuffle_desc), intent(in) :: desc
            type(c_ptr), intent(out) :: outputs(*)
        end function
        integer(c_int) function c_scatter(rt, items, item_size, count, n_pieces, pieces) &
            bind(c, name="gdrt_scatter")
            import
            type(c_ptr), value :: rt, items
            integer(c_size_t), value :: item_size, count
            integer(c_int), value :: n_pieces
            type(c_ptr), intent(out) :: pieces(*)
        end function
        subroutine c_release_all(futures, count) bind(c, name="gdrt_release_all")
            import
            type(c_ptr), intent(in) :: futures(*)
            integer(c_size_t), value :: count
        end subroutine
        integer(c_int) function c_wait_all(futures, count, timeout_seconds) bind(c, name="gdrt_wait_all")
            import
            type(c_ptr), intent(in) :: futures(*)
            integer(c_size_t), value :: count
            real(c_double), value :: timeout_seconds
        end function
        integer(c_int) function c_wait_any(futures, count, timeout_seconds, index) bind(c, name="gdrt_wait_any")
            import
            type(c_ptr), intent(in) :: futures(*)
            integer(c_size_t), value :: count
            real(c_double), value :: timeout_seconds
            integer(c_size_t), intent(out) :: index
        end function
        integer(c_int) function c_gather(futures, count, out, bytes) bind(c, name="gdrt_gather")
            import
            type(c_ptr), intent(in) :: futures(*)
            integer(c_size_t), value :: count, bytes
            type(c_ptr), value :: out
        end function
        integer(c_int) function c_task_folder(task, path) bind(c, name="gdrt_task_folder")
            import
            type(c_ptr), value :: task
            type(c_ptr), intent(out) :: path
        end function
        type(c_ptr) function c_put(rt, data, bytes) bind(c, name="gdrt_put")
            import
            type(c_ptr), value :: rt, data
            integer(c_size_t), value :: bytes
        end function
        type(c_ptr) function c_broadcast(rt, data, bytes) bind(c, name="gdrt_broadcast")
            import
            type(c_ptr), value :: rt, data
            integer(c_size_t), value :: bytes
        end function
        integer(c_int) function c_get(future, out, bytes) bind(c, name="gdrt_get")
            import
            type(c_ptr), value :: future, out
            integer(c_size_t), value :: bytes
        end function
        integer(c_int) function c_save_state(rt, name, data, bytes) bind(c, name="gdrt_save_state")
            import
            type(c_ptr), value :: rt, data
            character(kind=c_char), intent(in) :: name(*)
            integer(c_size_t), value :: bytes
        end function
        integer(c_int) function c_load_state(rt, name, out, capacity, bytes) bind(c, name="gdrt_load_state")
            import
            type(c_ptr), value :: rt, out
            character(kind=c_char), intent(in) :: name(*)
            integer(c_size_t), value :: capacity
            integer(c_size_t), intent(out) :: bytes
        end function
        integer(c_int) function c_task_return(task, data, bytes) bind(c, name="gdrt_task_return")
            import
            type(c_ptr), value :: task, data
            integer(c_size_t), value :: bytes
        end function
        integer(c_int) function c_task_fail_text(task, message) bind(c, name="gdrt_task_fail_text")
            import
            type(c_ptr), value :: task
            character(kind=c_char), intent(in) :: message(*)
        end function
    end interface

contains

    pure function c_text(text)
        character(*), intent(in) :: text
        character(:, c_char), allocatable :: c_text
        c_text = trim(text) // c_null_char
    end function

    function fortran_text(address) result(text)
        type(c_ptr), intent(in) :: address
        character(:), allocatable :: text
        character(kind=c_char), pointer :: letters(:)
        call c_f_pointer(address, letters, [c_strlen(address)])
        allocate (character(size(letters)) :: text)
        if (size(letters) > 0) text = transfer(letters, text)
    end function

    function gdrt_last_error() result(message)
        character(:), allocatable :: message
        message = fortran_text(c_last_error())
    end function

    ! Without a value, it removes the override.
    integer(c_int) function gdrt_configure(name, value)
        character(*), intent(in) :: name
        character(*), intent(in), optional :: value
        if (present(value)) then
            gdrt_configure = c_configure(c_text(name), c_text(value))
        else
            gdrt_configure = c_configure(c_text(name))
        end if
    end function

    ! A bad kind fails the next start, so there is no status to check.
    subroutine gdrt_register(name, host, cuda, setup, teardown, state, version)
        character(*), intent(in) :: name
        procedure(gdrt_task_fn), optional :: host, cuda
        procedure(gdrt_setup_fn), optional :: setup
        procedure(gdrt_teardown_fn), optional :: teardown
        type(c_ptr), intent(in), optional :: state
        integer, intent(in), optional :: version
        character(:, c_char), allocatable, target :: c_name
        type(kind_desc) :: desc
        integer(c_int) :: status
        allocate (c_name, source=c_text(name))
        desc = kind_desc(c_sizeof(desc), c_loc(c_name))
        if (present(host)) desc%host = c_funloc(host)
        if (present(cuda)) desc%cuda = c_funloc(cuda)
        if (present(setup)) desc%setup = c_funloc(setup)
        if (present(teardown)) desc%teardown = c_funloc(teardown)
        if (present(state)) desc%state = state
        if (present(version)) desc%version = version
        status = c_register_kind(desc)
    end subroutine

    integer(c_int) function run_the_driver(rt, argc, argv) bind(c, name="")
        type(c_ptr), value :: rt, argv
        integer(c_int), value :: argc
        if (argc > 0 .and. c_associated(argv)) continue ! a driver has get_command_argument
        run_the_driver = the_driver(rt)
    end function

    integer function gdrt_main(driver)
        procedure(gdrt_driver_fn) :: driver
        the_driver => driver
        gdrt_main = c_main(0_c_int, c_null_ptr, c_funloc(run_the_driver))
    end function

    integer(c_int) function gdrt_attach(scheduler_file, rt)
        character(*), intent(in) :: scheduler_file
        type(c_ptr), intent(out) :: rt
        gdrt_attach = c_attach(c_text(scheduler_file), rt)
    end function

    integer(c_int) function gdrt_start(comm, rt, role, placement)
        integer, intent(in) :: comm
        type(c_ptr), intent(out) :: rt
        integer(c_int), intent(in), optional :: role, placement
        type(start_desc) :: desc
        desc%struct_size = c_sizeof(desc)
        if (present(role)) desc%role = role
        if (present(placement)) desc%placement = placement
        gdrt_start = c_start_f(int(comm, c_int), desc, rt)
    end function

    subroutine describe(it, kind, inputs, worker, priority, retries, n_ranks, flags)
        type(submission), intent(out), target :: it
        character(*), intent(in) :: kind
        type(c_ptr), intent(in), optional :: inputs(:)
        integer, intent(in), optional :: worker, priority, retries, n_ranks, flags
        it%kind = c_text(kind)
        it%desc = task_desc(c_sizeof(it%desc), c_loc(it%kind))
        if (present(inputs)) then
            it%inputs = inputs
            it%desc%n_inputs = size(inputs)
            if (size(inputs) > 0) it%desc%inputs = c_loc(it%inputs)
        end if
        ! As GDRT_ON_WORKER does, this makes of a negative number a worker that does not exist.
        if (present(worker)) it%desc%where = merge(worker + 1, huge(0), 0 <= worker .and. worker < huge(0))
        if (present(priority)) it%desc%priority = priority
        if (present(retries)) it%desc%retries = retries
        if (present(n_ranks)) it%desc%n_ranks = n_ranks
        if (present(flags)) it%desc%flags = flags
    end subroutine

    subroutine check_extent(caller, name, data, bytes)
        character(*), intent(in) :: caller, name
        type(*), intent(in) :: data(..)
        integer(c_size_t), intent(in) :: bytes
        integer(c_size_t) :: room
        character(200) :: message
        room = c_element_size(data) * size(data, kind=c_size_t) ! negative for an assumed size
        if (room < 0 .or. (rank(data) == 0 .and. room <= 1) .or. (0 <= bytes .and. bytes <= room)) return
        write (message, "(2a, i0, 3a, i0, a)") caller, ": ", bytes, " bytes are asked for, but `", &
            name, "` has ", room, "; give the whole array, or a size that fits it"
        error stop trim(message)
    end subroutine

    ! Gives `bytes` back, if `data` has as many. A size cannot default to what the descriptor says,
    ! since gfortran's gives a text expression the length 0 or 1, and a substring that of its whole.
    integer(c_size_t) function extent(caller, name, data, bytes)
        character(*), intent(in) :: caller, name
        type(*), intent(in) :: data(..)
        integer(c_size_t), intent(in), optional :: bytes
        if (.not. present(bytes)) error stop caller // ": `" // name // "` needs its size"
        call check_extent(caller, name, data, bytes)
        extent = bytes
    end function

    subroutine point_at_args(caller, address, bytes, args, args_size)
        character(*), intent(in) :: caller
        type(c_ptr), intent(out) :: address
        integer(c_size_t), intent(out) :: bytes
        type(*), intent(in), target :: args(..)
        integer(c_size_t), intent(in), optional :: args_size
        address = c_loc(args)
        bytes = extent(caller, "args", args, args_size)
    end subroutine

    integer(c_size_t) function size_of_item(items, count, item_size)
        type(*), intent(in) :: items(..)
        integer(c_size_t), intent(in) :: count
        integer(c_size_t), intent(in), optional :: item_size
        if (.not. present(item_size)) error stop "gdrt_map: `items` needs `item_size`"
        if (abs(item_size) > huge(item_size) / max(count, 1_c_size_t)) &
            error stop "gdrt_map: `item_size` is too large for memory"
        call check_extent("gdrt_map", "items", items, item_size * count)
        size_of_item = item_size
    end function

    type(c_ptr) function gdrt_call(rt, kind, args, args_size)
        type(c_ptr), intent(in) :: rt
        character(*), intent(in) :: kind
        type(*), intent(in), optional, contiguous, target :: args(..)
        integer(c_size_t), intent(in), optional :: args_size
        type(task_desc) :: desc
        if (present(args)) call point_at_args("gdrt_call", desc%args, desc%args_size, args, args_size)
        gdrt_call = c_call(rt, c_text(kind), desc%args, desc%args_size)
    end function

    ! The task has as many outputs as `outputs` has elements.
    integer(c_int) function gdrt_submit(rt, kind, outputs, args, args_size, inputs, worker, priority, &
                                        retries, n_ranks, flags)
        type(c_ptr), intent(in) :: rt
        character(*), intent(in) :: kind
        type(c_ptr), intent(out) :: outputs(:)
        type(*), intent(in), optional, contiguous, target :: args(..)
        integer(c_size_t), intent(in), optional :: args_size
        type(c_ptr), intent(in), optional :: inputs(:)
        integer, intent(in), optional :: worker, priority, retries, n_ranks, flags
        type(submission), target :: it
        type(c_ptr) :: futures(max(1, size(outputs)))
        call describe(it, kind, inputs, worker, priority, retries, n_ranks, flags)
        if (present(args)) call point_at_args("gdrt_submit", it%desc%args, it%desc%args_size, args, args_size)
        it%desc%n_outputs = size(futures)
        gdrt_submit = c_submit(rt, it%desc, futures)
        outputs = futures(:size(outputs))
        if (size(outputs) == 0) call gdrt_release(futures(1))
    end function

    ! One task for each element of `outputs`; `items` must have as many.
    integer(c_int) function gdrt_map(rt, kind, outputs, items, item_size, args, args_size, inputs, worker, &
                                     priority, retries, n_ranks, flags)
        type(c_ptr), intent(in) :: rt
        character(*), intent(in) :: kind
        type(c_ptr), intent(out) :: outputs(:)
        type(*), intent(in), optional, contiguous, target :: items(..), args(..)
        integer(c_size_t), intent(in), optional :: item_size, args_size
        type(c_ptr), intent(in), optional :: inputs(:)
        integer, intent(in), optional :: worker, priority, retries, n_ranks, flags
        type(submission), target :: it
        type(task_desc) :: each
        call describe(it, kind, inputs, worker, priority, retries, n_ranks, flags)
        if (present(args)) call point_at_args("gdrt_map", it%desc%args, it%desc%args_size, args, args_size)
        if (present(items)) then
            each%args = c_loc(items)
            each%args_size = size_of_item(items, size(outputs, kind=c_size_t), item_size)
        end if
        gdrt_map = c_map(rt, it%desc, each%args, each%args_size, size(outputs, kind=c_size_t), outputs)
    end function

    integer(c_int) function gdrt_map_futures(rt, kind, futures, outputs, args, args_size, inputs, worker, &
                                             priority, retries, n_ranks, flags)
        type(c_ptr), intent(in) :: rt, futures(:)
        character(*), intent(in) :: kind
        type(c_ptr), intent(out) :: outputs(:)
        type(*), intent(in), optional, contiguous, target :: args(..)
        integer(c_size_t), intent(in), optional :: args_size
        type(c_ptr), intent(in), optional :: inputs(:)
        integer, intent(in), optional :: worker, priority, retries, n_ranks, flags
        type(submission), target :: it
        call describe(it, kind, inputs, worker, priority, retries, n_ranks, flags)
        if (present(args)) call point_at_args("gdrt_map_futures", it%desc%args, it%desc%args_size, args, args_size)
        if (size(outputs) /= size(futures)) &
            error stop "gdrt_map_futures: `outputs` must have one element for each of `futures`"
        gdrt_map_futures = c_map_futures(rt, it%desc, futures, size(futures, kind=c_size_t), outputs)
    end function

    type(c_ptr) function gdrt_run_per_worker(rt, kind, args, args_size, inputs, priority, retries)
        type(c_ptr), intent(in) :: rt
        character(*), intent(in) :: kind
        type(*), intent(in), optional, contiguous, target :: args(..)
        integer(c_size_t), intent(in), optional :: args_size
        type(c_ptr), intent(in), optional :: inputs(:)
        integer, intent(in), optional :: priority, retries
        type(submission), target :: it
        call describe(it, kind, inputs, priority=priority, retries=retries)
        if (present(args)) call point_at_args("gdrt_run_per_worker", it%desc%args, it%desc%args_size, args, args_size)
        gdrt_run_per_worker = c_run_per_worker(rt, it%desc)
    end function

    type(c_ptr) function gdrt_run_per_node(rt, kind, args, args_size, inputs, priority, retries)
        type(c_ptr), intent(in) :: rt
        character(*), intent(in) :: kind
        type(*), intent(in), optional, contiguous, target :: args(..)
        integer(c_size_t), intent(in), optional :: args_size
        type(c_ptr), intent(in), optional :: inputs(:)
        integer, intent(in), optional :: priority, retries
        type(submission), target :: it
        call describe(it, kind, inputs, priority=priority, retries=retries)
        if (present(args)) call point_at_args("gdrt_run_per_node", it%desc%args, it%desc%args_size, args, args_size)
        gdrt_run_per_node = c_run_per_node(rt, it%desc)
    end function

    ! There are as many partitions as `outputs` has elements.
    integer(c_int) function gdrt_shuffle(rt, split, combine, inputs, outputs, args, args_size, shared, &
                                         priority, flags)
        type(c_ptr), intent(in) :: rt
        character(*), intent(in) :: split, combine
        type(c_ptr), intent(in) :: inputs(:)
        type(c_ptr), intent(out) :: outputs(:)
        type(*), intent(in), optional, contiguous, target :: args(..)
        integer(c_size_t), intent(in), optional :: args_size
        type(c_ptr), intent(in), optional :: shared
        integer, intent(in), optional :: priority, flags
        type(submission), target :: splits, combines
        type(shuffle_desc) :: desc
        call describe(splits, split, inputs, priority=priority, flags=flags)
        call describe(combines, combine)
        desc = shuffle_desc(c_sizeof(desc), splits%desc%kind, combines%desc%kind, inputs=splits%desc%inputs, &
                            n_inputs=size(inputs), n_partitions=size(outputs), priority=splits%desc%priority, &
                            flags=splits%desc%flags)
        if (present(args)) call point_at_args("gdrt_shuffle", desc%args, desc%args_size, args, args_size)
        if (present(shared)) desc%shared = shared
        gdrt_shuffle = c_shuffle(rt, desc, outputs)
    end function

    integer(c_int) function gdrt_scatter(rt, items, item_size, count, pieces)
        type(c_ptr), intent(in) :: rt
        type(*), intent(in), contiguous, target :: items(..)
        integer(c_size_t), intent(in) :: item_size, count
        type(c_ptr), intent(out) :: pieces(:)
        call check_extent("gdrt_scatter", "items", items, item_size * count)
        gdrt_scatter = c_scatter(rt, c_loc(items), item_size, count, size(pieces, kind=c_int), pieces)
    end function

    subroutine gdrt_release_all(futures)
        type(c_ptr), intent(in) :: futures(:)
        call c_release_all(futures, size(futures, kind=c_size_t))
    end subroutine

    integer(c_int) function gdrt_wait_all(futures, timeout_seconds)
        type(c_ptr), intent(in) :: futures(:)
        real(c_double), intent(in) :: timeout_seconds
        gdrt_wait_all = c_wait_all(futures, size(futures, kind=c_size_t), timeout_seconds)
    end function

    ! `place` is a subscript of `futures`, from 1, or 0 if none has ended.
    integer(c_int) function gdrt_wait_any(futures, timeout_seconds, place)
        type(c_ptr), intent(in) :: futures(:)
        real(c_double), intent(in) :: timeout_seconds
        integer, intent(out) :: place
        integer(c_size_t) :: found
        gdrt_wait_any = c_wait_any(futures, size(futures, kind=c_size_t), timeout_seconds, found)
        place = merge(int(found) + 1, 0, found < size(futures))
    end function

    integer(c_int) function gdrt_gather(futures, out, bytes)
        type(c_ptr), intent(in) :: futures(:)
        type(*), intent(inout), contiguous, target :: out(..)
        integer(c_size_t), intent(in) :: bytes
        gdrt_gather = c_gather(futures, size(futures, kind=c_size_t), c_loc(out), &
                               extent("gdrt_gather", "out", out, bytes))
    end function

    integer(c_int) function gdrt_task_folder(task, path)
        type(c_ptr), intent(in) :: task
        character(:), allocatable, intent(out) :: path
        type(c_ptr) :: address
        gdrt_task_folder = c_task_folder(task, address)
        path = ""
        if (gdrt_task_folder == GDRT_OK) path = fortran_text(address)
    end function

    type(c_ptr) function gdrt_put(rt, data, bytes)
        type(c_ptr), intent(in) :: rt
        type(*), intent(in), contiguous, target :: data(..)
        integer(c_size_t), intent(in) :: bytes
        gdrt_put = c_put(rt, c_loc(data), extent("gdrt_put", "data", data, bytes))
    end function

    type(c_ptr) function gdrt_broadcast(rt, data, bytes)
        type(c_ptr), intent(in) :: rt
        type(*), intent(in), contiguous, target :: data(..)
        integer(c_size_t), intent(in) :: bytes
        gdrt_broadcast = c_broadcast(rt, c_loc(data), extent("gdrt_broadcast", "data", data, bytes))
    end function

    integer(c_int) function gdrt_get(future, out, bytes)
        type(c_ptr), intent(in) :: future
        type(*), intent(inout), contiguous, target :: out(..)
        integer(c_size_t), intent(in) :: bytes
        gdrt_get = c_get(future, c_loc(out), extent("gdrt_get", "out", out, bytes))
    end function

    integer(c_int) function gdrt_save_state(rt, name, data, bytes)
        type(c_ptr), intent(in) :: rt
        character(*), intent(in) :: name
        type(*), intent(in), contiguous, target :: data(..)
        integer(c_size_t), intent(in) :: bytes
        gdrt_save_state = c_save_state(rt, c_text(name), c_loc(data), extent("gdrt_save_state", "data", data, bytes))
    end function

    integer(c_int) function gdrt_load_state(rt, name, out, capacity, bytes)
        type(c_ptr), intent(in) :: rt
        character(*), intent(in) :: name
        type(*), intent(inout), contiguous, target :: out(..)
        integer(c_size_t), intent(in) :: capacity
        integer(c_size_t), intent(out) :: bytes
        gdrt_load_state = c_load_state(rt, c_text(name), c_loc(out), &
                                       extent("gdrt_load_state", "out", out, capacity), bytes)
    end function

    integer(c_int) function gdrt_task_return(task, data, bytes)
        type(c_ptr), intent(in) :: task
        type(*), intent(in), contiguous, target :: data(..)
        integer(c_size_t), intent(in) :: bytes
        gdrt_task_return = c_task_return(task, c_loc(data), extent("gdrt_task_return", "data", data, bytes))
    end function

    integer(c_int) function gdrt_task_fail(task, message)
        type(c_ptr), intent(in) :: task
        character(*), intent(in) :: message
        gdrt_task_fail = c_task_fail_text(task, c_text(message))
    end function
end module
